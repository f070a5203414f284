# The checks, and the head's state.
layers += {
  'folder': 'probes',
  'pure': true,
  'includes': ['agent/base', 'agent/model'],
  'sources': files(
    'certs.c',
    'checks.c',
    'health.c',
    'readyz.c',
    'targets.c',
  ),
}
