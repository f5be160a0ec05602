ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUN_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin crab

FROM ${RUN_IMAGE}
# Certificates and time zones should be the newest, so they are not pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home crab \
    && install -d -m 700 -o crab -g crab /data
COPY --from=build /src/target/release/crab /usr/local/bin/crab
# Downloaded models go in the volume too, so that they outlive the container.
ENV CRAB_HOME=/data HF_HOME=/data/cache/huggingface
USER 1000:1000
WORKDIR /data
VOLUME /data
HEALTHCHECK --interval=1m --timeout=30s --start-period=1m CMD ["crab", "gateway", "--check"]
ENTRYPOINT ["crab"]
CMD ["gateway"]
