extends: ../base/template.yaml
team: data-prod
