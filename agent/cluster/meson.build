# The step that joins all the deciding code, the Lease, the head's departure, the guard and upgrades in place.
layers += {
  'folder': 'agent/cluster',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/wire', 'agent/work', 'agent/depart', 'agent/group', 'agent/apply', 'status'],
  'sources': files(
    'guard.c',
    'head.c',
    'lease.c',
    'planner.c',
    'stakes.c',
    'step.c',
    'upgrade.c',
  ),
}
