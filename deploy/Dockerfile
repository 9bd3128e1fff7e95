# From the repository's root:
#   docker build -f deploy/Dockerfile -t offbeat .
#   docker run -v ./offbeat.toml:/etc/offbeat/offbeat.toml:ro -v offbeat:/var/lib/offbeat -p 127.0.0.1:9753:9753 offbeat
# In a container the console is not on loopback, so its buttons need a token under [console].
FROM python:3.12-slim

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY src /src/src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[watch]" \
    && useradd --system --uid 9753 --create-home --home-dir /var/lib/offbeat offbeat

USER 9753
ENV NUMBA_CACHE_DIR=/var/lib/offbeat/kernels
VOLUME /var/lib/offbeat
EXPOSE 9753
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9753/-/healthy')"]
ENTRYPOINT ["offbeat"]
CMD ["watch", "--config", "/etc/offbeat/offbeat.toml", "--state", "/var/lib/offbeat/state", "--listen", "0.0.0.0:9753"]
