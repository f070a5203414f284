# A replica's departure: its intent, its stages, and the plan that they add to.
layers += {
  'folder': 'agent/depart',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/work', 'agent/drain'],
  'sources': files(
    'departure.c',
    'hook.c',
    'intent.c',
    'plan.c',
    'roster.c',
  ),
}
