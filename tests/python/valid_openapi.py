"""Fails unless the file it is given is valid OpenAPI 3.1."""

import json
import sys
from pathlib import Path

from openapi_spec_validator import OpenAPIV31SpecValidator

OpenAPIV31SpecValidator(json.loads(Path(sys.argv[1]).read_text())).validate()
