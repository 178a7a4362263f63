# docker build -f deploy/Dockerfile -t thinktap .
FROM python:3.11-slim-bookworm AS build

RUN pip install --no-cache-dir uv==0.13.15
ENV UV_COMPILE_BYTECODE=1
# Any of litellm, models and tokenizers, with commas between.
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY proxy proxy
COPY detectors detectors
RUN uv venv --python python /opt/thinktap \
    && uv pip install --python /opt/thinktap ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --user-group --home-dir /data --create-home thinktap
COPY --from=build /opt/thinktap /opt/thinktap
ENV PATH=/opt/thinktap/bin:$PATH \
    THINKTAP_HOST=0.0.0.0 \
    THINKTAP_ADMIN_HOST=0.0.0.0 \
    THINKTAP_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8640 8641
HEALTHCHECK --interval=15s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('THINKTAP_ADMIN_PORT', 8641))); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["thinktap"]
CMD ["serve"]
