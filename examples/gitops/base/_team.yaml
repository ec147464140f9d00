object: team
variables: {env: null}
name: data-${var.env}
members:
  ci: maintainer
policy:
  rules:
    - {path: labels.env, fixed: "${var.env}"}
    - {path: spec.release_label, kind: aws-emr, pattern: 'emr-7\..*'}
