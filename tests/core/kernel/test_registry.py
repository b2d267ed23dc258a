import pytest

from tether.kernel import DuplicateEntry, Registry, Scope


async def test_the_nearest_scope_shadows_the_rest(root):
    tools, parent = Registry("tool"), Scope("parent")
    child = Scope("child", parent)
    tools.add(root, "write", "global")
    tools.add(root, "read", "global")
    ctx = root.scoped(parent)
    tools.add(ctx, "write", "scoped")
    assert list(tools.visible(child).items()) == [("read", "global"), ("write", "scoped")]
    assert tools.visible()["write"] == "global"
    await ctx.fiber.dispose()
    assert tools.visible(child)["write"] == "global"


async def test_a_view_is_the_same_object_until_its_own_entries_change(root):
    changes, mine = [], Scope("mine")
    tools = Registry("tool", lambda: changes.append(list(tools.visible())))
    view = tools.visible(mine)
    tools.add(root.scoped(Scope("other")), "read", 1)
    assert tools.visible(mine) is view
    tools.add(root, "read", 2)()
    assert tools.visible(mine) is not view
    assert changes == [[], ["read"], []]


async def test_a_duplicate_names_both_plugins(root):
    tools = Registry("tool")
    await root.plugin(lambda ctx: tools.add(ctx, "read", 1), name="files")
    with pytest.raises(DuplicateEntry, match="notes cannot add the tool 'read': files already has"):
        await root.plugin(lambda ctx: tools.add(ctx, "read", 2), name="notes")
    assert tools.visible() == {"read": 1}
