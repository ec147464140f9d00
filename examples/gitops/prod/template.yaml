extends: ../base/_template.yaml
object: template
team: data-prod
