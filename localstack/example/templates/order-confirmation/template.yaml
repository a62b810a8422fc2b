description: Confirms an order
tags: [email]
subject: Your order {{ doc._id }}
