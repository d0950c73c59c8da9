"""Models in service over HTTP: Annif's REST API, and JSON routes beyond it.

| Module | Holds |
|---|---|
| ``version`` | One loaded state of a model, which answers ``predict`` and ``explain`` |
| ``project`` | A served file: reloading it, ``correct``, ``undo``, and folding its journal in |
| ``guards`` | The token, the checks of ``Host`` and ``Origin``, and the limits on load |
| ``routing`` | What routes share: the ``Service``, and the classes of protected routes |
| ``annif``, ``native``, ``docs`` | The routes |
| ``running`` | The application, and the process that runs it |

Another application adds routers of its own::

    router = APIRouter(route_class=routing.Changing)  # Or Private, to read training text.

    @router.post("/projects/{project_id}/thing")
    async def thing(project_id: str, request: Request) -> ...:
        service = Service.of(request)
        version = await service.version(project_id, fresh=True)
        predictions = await service.compute(version.predict, [Document(text)], 5)
        await service.change(project_id, Project.correct, [Document(text, labels=["a"])])

    running.serve([path], budget, learn=True, routers=[router])
"""
