# A plan's actions, drains and moves as requests, with retries.
layers += {
  'folder': 'agent/apply',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/wire', 'agent/depart'],
  'sources': files(
    'drains.c',
    'journal.c',
    'mover.c',
    'steps.c',
    'sweep.c',
    'writes.c',
  ),
}
