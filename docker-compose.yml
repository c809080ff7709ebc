# POSTGRES_PASSWORD and STEELYARD_API_KEYS come from the environment or a .env file: see docs/reference/operating.md.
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
  STEELYARD_DATA_URLS: ${STEELYARD_DATA_URLS:-}
  STEELYARD_OUTPUT_URLS: ${STEELYARD_OUTPUT_URLS:-}
  AWS_ENDPOINT_URL: ${AWS_ENDPOINT_URL:-}
  AWS_REGION: ${AWS_REGION:-us-east-1}
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-}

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

  # Only with `--profile bucket`. The others reach it with AWS_ENDPOINT_URL=http://bucket:8333.
  bucket:
    image: chrislusf/seaweedfs:4.18
    profiles: [bucket]
    restart: unless-stopped
    # Only the S3 port asks for keys, so the others stay inside the container.
    command: [server, -s3, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3.ip.bind=0.0.0.0, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-}
    volumes:
      - bucket:/data
    ports:
      - 127.0.0.1:8333:8333

volumes:
  bucket:
  database:
  encoders:
