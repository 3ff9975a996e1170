# Playwright's server. Its annotations call a resize destructive, and tools that write files read-only.
packages: ["@playwright/mcp"]
names: [Playwright]
tools:
  browser_resize: { effect: read, returns: [untrusted] }
  browser_emulate_media: { effect: read, returns: [untrusted] }
  browser_hover: { effect: read, returns: [untrusted] }
  browser_wait_for: { effect: read, returns: [untrusted] }
  # Each can save its result over `filename`.
  browser_snapshot: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_take_screenshot: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_find: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_console_messages: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_network_requests: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_network_request: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_pdf_save: { effect: write, paths: [filename], approval: none, returns: [untrusted] }
  browser_navigate: { effect: write, urls: [url], approval: none, returns: [untrusted], open_world: true }
  browser_tabs: { effect: write, urls: [url], approval: none, returns: [untrusted], open_world: true }
  browser_navigate_back: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_click: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_drag: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_type: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_fill_form: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_press_key: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_select_option: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_handle_dialog: { effect: write, approval: none, returns: [untrusted], open_world: true }
  browser_close: { effect: write, approval: none }
  # These hand local files to a page.
  browser_file_upload:
    { effect: write, paths: [paths], approval: confirm, returns: [untrusted], open_world: true }
  browser_drop: { effect: write, paths: [paths], approval: confirm, returns: [untrusted], open_world: true }
  # Offered with --caps=storage and --caps=devtools.
  browser_storage_state: { effect: write, paths: [filename], approval: confirm, returns: [private] }
  browser_set_storage_state: { effect: write, paths: [filename] }
  browser_start_video: { effect: write, paths: [filename] }
withheld:
  browser_run_code_unsafe: runs any code on this machine
  browser_evaluate: runs any code in the page, which can reach any host
