# For JetPack 6.1 and 6.2. In the pcsdk folder: docker build -f deploy/jetson/Dockerfile -t pcsdk .
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*

# TensorRT loads only with the board's driver, which a build does not have, so it is looked for and not imported.
RUN --mount=type=bind,target=/source,rw \
    PIP_NO_CACHE_DIR=1 /source/deploy/jetson/install.sh /opt/pcsdk \
    && /opt/pcsdk/bin/pcsdk count --sample --backend cpu \
    && /opt/pcsdk/bin/python -c "import importlib.util as u; assert u.find_spec('tensorrt'), 'no TensorRT'"

ENV PATH=/opt/pcsdk/bin:$PATH PCSDK_CACHE=/cache HF_HOME=/cache/huggingface
WORKDIR /data
ENTRYPOINT ["pcsdk"]
CMD ["serve", "--backend", "tensorrt", "--no-browser"]
