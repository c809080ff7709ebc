# The default target is the whole service. docs/guides/installing.md describes `replica` and `scoring`.
FROM python:3.11-slim AS environment
WORKDIR /source
ENV PATH=/opt/steelyard/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/steelyard
COPY requirements.lock .

FROM environment AS whole-build
RUN pip install -r requirements.lock
COPY . .
RUN pip install --no-deps .

FROM environment AS scoring-build
# "scoring text" also serves models that have a text encoder.
ARG GROUPS_WANTED=scoring
COPY pyproject.toml .
RUN pip install 'pip>=25.1' && pip install --no-compile -c requirements.lock $(printf -- '--group %s ' $GROUPS_WANTED)
COPY . .
RUN pip install --no-deps .

FROM python:3.11-slim AS base
RUN useradd --create-home --uid 10001 steelyard && install -d -o steelyard /data
USER steelyard
ENV PATH=/opt/steelyard/bin:$PATH
ENTRYPOINT ["steelyard"]

FROM base AS scoring
COPY --from=scoring-build /opt/steelyard /opt/steelyard
WORKDIR /data
CMD ["predict", "--help"]

FROM base AS replica
COPY --from=whole-build /opt/steelyard /opt/steelyard
ENV STEELYARD_DATA_DIR=/data NUMBA_CACHE_DIR=/home/steelyard/.numba
# A new volume takes the owner of the folder that it covers.
RUN mkdir -p /home/steelyard/.cache/huggingface
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/ready', timeout=5)"]
CMD ["serve", "--host", "0.0.0.0", "--no-worker"]

FROM replica AS service
CMD ["serve", "--host", "0.0.0.0"]
