services:
  worker:
    build: { dockerfile: infra/Dockerfile.cuda }
    deploy: { resources: { reservations: { devices: [{ driver: nvidia, count: all, capabilities: [gpu] }] } } }
