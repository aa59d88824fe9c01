# INBOX=/srv/inbox STORE=/srv/store POSTGRES_PASSWORD=letters-and-digits docker compose --file infra/compose.yaml up
# STORE must be writable by user 1000. For a GPU, add --file infra/compose.cuda.yaml.
name: crackkit

x-crackkit: &crackkit
  build: { context: .., dockerfile: infra/Dockerfile.cpu }
  environment:
    PREFECT_API_URL: http://server:4200/api
    CRACKKIT_NOTIFY: ${CRACKKIT_NOTIFY:-}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: { test: [CMD, pg_isready, --username, prefect], interval: 5s, retries: 20 }

  server:
    <<: *crackkit
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
      # A lease kept in memory would be forgotten in a crash, and its deployment's one slot held for ever.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    # Whoever reaches the server can run code on the worker, so it is published on loopback alone.
    ports: ["127.0.0.1:4200:4200"]
    volumes: [server:/home/crackkit]
    depends_on: { postgres: { condition: service_healthy } }
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      retries: 60

  worker:
    <<: *crackkit
    restart: unless-stopped
    init: true
    command: [prefect, worker, start, --pool, crackkit, --type, process, --limit, "2"]
    volumes:
      - ${INBOX:?give the inbox's path}:/data/inbox:ro
      - ${STORE:?give the store's path}:/data/store
    depends_on: { server: { condition: service_healthy } }

  deploy:
    <<: *crackkit
    restart: on-failure # until the worker has made its pool
    command: [prefect, --no-prompt, deploy, --all]
    depends_on: [worker]

volumes:
  postgres:
  server:
