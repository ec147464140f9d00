"""Takes a secret, reads deliveries as JSON, and prints how many of them the Standard Webhooks library accepts."""

import json
import sys

from standardwebhooks import Webhook, WebhookVerificationError


def is_signed(delivery):
    try:
        Webhook(sys.argv[1]).verify(delivery["body"], delivery["headers"])
    except WebhookVerificationError:
        return False
    return True


print(sum(map(is_signed, json.load(sys.stdin))))
