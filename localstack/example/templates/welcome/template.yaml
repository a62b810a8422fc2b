description: Greets a new user
tags: [email]
subject: 'Welcome, {{ doc.name | default: "friend" }}'
