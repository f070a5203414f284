"""The mover's last report."""

import json

from agent.mover import loop


class FakeMover:
    def obey(self, order):
        return {"serial": order["serial"]}


def test_the_order_to_end_gets_a_report_so_that_the_last_move_is_counted(monkeypatch):
    store = {loop.ORDER: json.dumps({"serial": 7, "end": True})}
    monkeypatch.setattr(loop.internal_kv, "_internal_kv_get", store.get)
    monkeypatch.setattr(loop.internal_kv, "_internal_kv_put", store.__setitem__)

    loop.run(FakeMover())

    assert json.loads(store[loop.REPORT]) == {"serial": 7}
