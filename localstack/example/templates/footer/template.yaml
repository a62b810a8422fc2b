description: Ends every email
tags: [email, partial]
