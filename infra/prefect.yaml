# prefect worker start --pool crackkit --type process --limit 2      (it makes the pool)
# prefect --no-prompt deploy --all --prefect-file infra/prefect.yaml
name: crackkit

# The flows come from the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory: { directory: / }

deployments:
  - name: nightly
    entrypoint: crackkit.flows.deployments.nightly
    parameters: { inbox: /data/inbox, store: /data/store }
    schedules: [{ cron: "0 2 * * *", timezone: UTC }]
    concurrency_limit: { limit: 1, collision_strategy: ENQUEUE }
    work_pool: { name: crackkit }

  # With a limit of its own, so that a long run never holds up a night's ingestion.
  - name: reprocess
    entrypoint: crackkit.flows.deployments.reprocess
    parameters: { store: /data/store }
    schedules: [{ cron: "0 12 * * 6", timezone: UTC }]
    concurrency_limit: { limit: 1, collision_strategy: CANCEL_NEW }
    work_pool: { name: crackkit }

  # With no schedule: to run one survey again from Prefect's pages, give it the folder.
  - name: ingest
    entrypoint: crackkit.flows.deployments.ingest
    parameters: { store: /data/store }
    work_pool: { name: crackkit }
