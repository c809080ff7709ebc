FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements.lock .
RUN python -m venv /opt/steelyard && /opt/steelyard/bin/pip install --no-cache-dir -r requirements.lock
COPY . .
RUN /opt/steelyard/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/steelyard /opt/steelyard
RUN useradd --create-home --uid 10001 steelyard && install -d -o steelyard /data
USER steelyard
ENV PATH=/opt/steelyard/bin:$PATH STEELYARD_DATA_DIR=/data NUMBA_CACHE_DIR=/home/steelyard/.numba
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready', timeout=5)"]
ENTRYPOINT ["steelyard"]
CMD ["serve", "--host", "0.0.0.0"]
