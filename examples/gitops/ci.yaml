# Teams, policies and accounts take an admin.
object: user
name: ci
service: true
admin: true
