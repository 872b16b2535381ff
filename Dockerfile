# An image that answers /input into /output, and reaches no network but the model. See docs/container.md.
FROM python:3.11-slim-bookworm

ENV MAS_CACHE_DIR=/var/cache/mas

COPY pyproject.toml constraints.txt README.md /src/
COPY mas /src/mas
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[media]' && rm -r /src

# Whisper is the one model that is downloaded on first use. Only its converted form is kept.
ARG SPEECH_MODEL=openai/whisper-small
ENV MAS_SPEECH_MODEL=$SPEECH_MODEL ORT_DISABLE_TELEMETRY=1
RUN HF_HOME=/tmp/hub python -c "from mas.data.documents.whisper import load; load('$SPEECH_MODEL')" \
    && rm -rf /tmp/hub \
    && mkdir -p /input /output /logs \
    && chmod -R a+rwX /var/cache/mas /output /logs
ENV HF_HUB_OFFLINE=1

ENTRYPOINT ["mas", "contest"]
