# One file for each kind of work: how to judge it, and how to evacuate it.
layers += {
  'folder': 'agent/work',
  'pure': true,
  'includes': ['agent/base', 'agent/model'],
  'sources': files(
    'actors.c',
    'helpers.c',
    'objects.c',
    'serve.c',
    'tasks.c',
    'training.c',
    'unseen.c',
    'verdict.c',
    'work.c',
  ),
}
