# The planner, and the executor and the drain as state machines.
layers += {
  'folder': 'agent/rollout',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/wire'],
  'sources': files(
    'account.c',
    'budget.c',
    'choose.c',
    'disruption.c',
    'finish.c',
    'plan.c',
    'planner.c',
    'record.c',
    'roster.c',
    'settings.c',
    'steps.c',
    'surge.c',
    'survey.c',
  ),
}
