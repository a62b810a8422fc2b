language: erlang
tags: [otp, server]
description: A minimal OTP gen_server
