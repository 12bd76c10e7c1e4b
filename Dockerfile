# Runs one Skerry job, as any user. docs/lab/container.md shows how.
# No package is pinned, since Debian's mirrors drop a version once it has a security fix.

FROM debian:12-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates ccache cmake g++ libcli11-dev \
        libcsv-dev libflatbuffers-dev libfmt-dev libjpeg-dev libminizip-dev libpcre2-dev libpng-dev \
        libprotozero-dev libshaderc-dev libstb-dev libutf8proc-dev libutfcpp-dev libvulkan-dev \
        libxxhash-dev ninja-build nlohmann-json3-dev python3-dev python3-venv zlib1g-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /skerry
COPY . .
# More to install, such as gcsfs or adlfs for the buckets of other clouds.
ARG PACKAGES=""
# The compiler's name and flags are those of ./dev, so one ccache can serve both.
RUN --mount=type=cache,target=/root/.cache/ccache \
    python3 -m venv /opt/skerry \
    && CXX=c++ CMAKE_ARGS=-DSKERRY_WERROR=ON \
        /opt/skerry/bin/pip install --no-cache-dir ".[cuda,s3]" $PACKAGES

FROM debian:12-slim
# NVIDIA's runtime brings its own Vulkan driver, which needs libegl1 and libxext6. Mesa has those
# for AMD and Intel.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libcsv3 libegl1 libfmt9 \
        libjpeg62-turbo libminizip1 libpcre2-8-0 libpng16-16 libutf8proc2 libvulkan1 libxext6 \
        mesa-vulkan-drivers python3 tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/skerry /opt/skerry
ENV PATH=/opt/skerry/bin:/usr/local/bin:/usr/bin:/bin
# The parts of NVIDIA's driver to mount, and where Google's Kubernetes mounts them.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 65532:65532
WORKDIR /work
ENTRYPOINT ["tini", "--", "skerry", "lab", "run", "--backend", "auto"]
CMD ["--help"]
