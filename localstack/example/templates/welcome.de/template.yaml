description: Greets a new user, in German
tags: [email]
subject: Schön, dass Sie da sind
