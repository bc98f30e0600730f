# From the top of the checkout: docker build -f packaging/Dockerfile -t lagline .
FROM debian:12 AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
RUN --mount=type=bind,from=build,source=/src/build,target=/build \
    apt-get update -qq && \
    apt-get install -qq -y --no-install-recommends /build/lagline_*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -o lagline -g lagline /var/lib/lagline
ENV FLUENT_CONF=/etc/lagline/lagline.conf STATE_DIRECTORY=/var/lib/lagline
VOLUME /var/lib/lagline
USER lagline
ENTRYPOINT ["/usr/bin/lagline"]
