# POSTGRES_PASSWORD and STEELYARD_API_KEYS come from the environment or a .env file: see docs/operating.md.
x-steelyard: &steelyard
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    postgres:
      condition: service_healthy

x-shared: &shared
  STEELYARD_DATABASE_URL: postgresql://steelyard@postgres/steelyard
  # Apart from the URL, so that the password needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
  STEELYARD_CALLBACK_URLS: ${STEELYARD_CALLBACK_URLS:-}
  STEELYARD_CALLBACK_SECRET: ${STEELYARD_CALLBACK_SECRET:-}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: steelyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, steelyard]
      interval: 2s
      retries: 30

  api:
    <<: *steelyard
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *shared
      STEELYARD_API_KEYS: ${STEELYARD_API_KEYS:?set STEELYARD_API_KEYS}
      STEELYARD_PREDICT_KEYS: ${STEELYARD_PREDICT_KEYS:-}
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *steelyard
    command: [worker]
    environment: *shared
    # Its jobs share most of this. Without a cap, each worker would count on the whole host.
    mem_limit: ${WORKER_MEMORY:-4g}
    volumes:
      - encoders:/home/steelyard/.cache/huggingface
    # A worker has no port; the others notice when it falls silent.
    healthcheck:
      disable: true

volumes:
  database:
  encoders:
