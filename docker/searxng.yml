# The secret key comes from SEARXNG_SECRET.
use_default_settings: true
server:
  limiter: false
search:
  formats: [html, json]
