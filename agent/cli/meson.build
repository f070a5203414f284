# One file a command.
layers += {
  'folder': 'agent/cli',
  'pure': false,
  'includes': ['agent/base', 'agent/model', 'agent/wire', 'probes', 'agent/group', 'agent/inject', 'agent/view', 'agent/io', 'agent/kube', 'agent/ray', 'agent/controller'],
  'sources': files(
    'attach.c',
    'command.c',
    'completion.c',
    'drain.c',
    'follow.c',
    'inject.c',
    'install.c',
    'kubectl.c',
    'plan.c',
    'probe.c',
    'replace.c',
    'rollout.c',
    'run.c',
    'scale.c',
    'session.c',
    'status.c',
  ),
}
