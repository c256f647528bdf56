# docker compose -f packaging/compose.yaml up
# The first start prints a login link for http://127.0.0.1:9216/.
services:
  mongo:
    image: mongo:8.0
    command: ["--slowms", "30"]
  leafwatch:
    build: { context: .., dockerfile: packaging/Dockerfile }
    command: ["mongodb://mongo:27017"]
    ports: ["127.0.0.1:9216:9216"]
    volumes: ["history:/data"]
    read_only: true
    cap_drop: [ALL]
volumes:
  history:
