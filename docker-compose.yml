# PostgreSQL, the server and workers. docs/operations.md says how to start it.
x-muster: &muster
  build: .
  restart: unless-stopped
  # Time for a call in flight to be recorded.
  stop_grace_period: 50s
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    DATABASE_URL: postgres://muster:${POSTGRES_PASSWORD:?set it in .env}@postgres/muster
    MUSTER_SECRET_KEY: ${MUSTER_SECRET_KEY:?set it in .env}
    MUSTER_PUBLIC_URL: ${MUSTER_PUBLIC_URL:-http://127.0.0.1:8080}
    # Passed on only where they are set.
    MUSTER_SMTP_URL:
    MUSTER_MAIL_FROM:
    MUSTER_WEBHOOK_ALLOW:

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: muster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=muster]
      interval: 2s
      retries: 30

  server:
    <<: *muster
    command: [serve, --no-worker, --listen, "0.0.0.0:8080"]
    ports:
      - "127.0.0.1:8080:8080"

  worker:
    <<: *muster
    command: [worker]

volumes:
  postgres:
