# Revisions, budgets, surges and canaries: who is admitted, and when a pod is removed.
layers += {
  'folder': 'agent/group',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/depart'],
  'sources': files(
    'admit.c',
    'budget.c',
    'deadline.c',
    'disruption.c',
    'heal.c',
    'heirs.c',
    'peers.c',
    'proof.c',
    'record.c',
    'remove.c',
    'rollout.c',
    'scaling.c',
    'serving.c',
    'surge.c',
    'survey.c',
    'withhold.c',
  ),
}
