# The client of GCS, the raylets and the head's other ports.
layers += {
  'folder': 'agent/ray',
  'pure': false,
  'includes': ['agent/base', 'agent/model', 'agent/wire', 'agent/drain', 'agent/depart',
               'agent/apply', 'probes', 'status', 'agent/io', 'agent/mover'],
  'sources': files(
    'access.c',
    'drain.c',
    'jobs.c',
    'node.c',
    'poller.c',
    'prober.c',
    'raylet.c',
  ),
}
