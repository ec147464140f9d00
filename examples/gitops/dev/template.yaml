extends: ../base/template.yaml
team: data-dev
