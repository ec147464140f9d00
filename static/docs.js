// Starts the API viewer. No validator: it would send the document to another host.
window.SwaggerUIBundle({ url: "/api/v1/openapi.json", dom_id: "#viewer", deepLinking: true, validatorUrl: null });
