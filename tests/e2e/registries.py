"""Handlers for web.Server that stand in for package registries and a git host, with one small package each."""
import base64
import gzip
import hashlib
import io
import json
import tarfile
import urllib.parse
import zipfile

from web import Response


def files(contents):
    """Serves a dict of path: body, or path: Response."""
    def handler(request):
        found = contents.get(urllib.parse.unquote(request.path), Response(404, {"error": "not found"}))
        return found if isinstance(found, Response) else Response(200, found)
    return handler


def npm():
    """Has @acme/greeting, and takes whatever is published."""
    manifest = {"name": "@acme/greeting", "version": "1.0.0"}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in {"package.json": json.dumps(manifest), "index.js": "// hello from npm\n"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    path = "/@acme/greeting/-/greeting-1.0.0.tgz"
    dist = {"tarball": f"https://registry.npmjs.org{path}",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive.getvalue()).digest()).decode()}
    serve = files({path: archive.getvalue(), "/-/npm/v1/security/advisories/bulk": {}, "/@acme/greeting": {
        "name": manifest["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}})
    return lambda request: Response(200, {"ok": True}) if request.method == "PUT" else serve(request)


def pypi():
    """Has `greeting`. It answers for both pypi.org and files.pythonhosted.org."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        wheel.writestr("greeting.py", "# hello from PyPI\n")
        wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")
    name = "greeting-1.0-py3-none-any.whl"
    link = f"https://files.pythonhosted.org/packages/{name}#sha256={hashlib.sha256(archive.getvalue()).hexdigest()}"
    return files({f"/packages/{name}": archive.getvalue(),
                  "/simple/greeting/": Response(200, f'<a href="{link}">{name}</a>', {"Content-Type": "text/html"})})


def debian(dev, name):
    """An unsigned trixie at /debian, whose one package holds /usr/share/NAME."""
    root = dev.home / name
    control = f"Package: {name}\nVersion: 1.0+b1\nArchitecture: all\nMaintainer: <dev@example.org>\nDescription: x\n"
    dev.sh(f"mkdir -p {root}/DEBIAN {root}/usr/share; chmod -R 755 {root}; echo {name} >{root}/usr/share/{name}")
    (root / "DEBIAN/control").write_text(control)
    dev.run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root)
    package, path = root.with_suffix(".deb").read_bytes(), f"pool/main/{name}_1.0+b1_all.deb"
    index = f"{control}Filename: {path}\nSize: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n".encode()
    indexes = {"main/binary-amd64/Packages": index, "main/binary-amd64/Packages.gz": gzip.compress(index)}
    release = "Codename: trixie\nDate: Wed, 01 Jan 2025 00:00:00 UTC\nArchitectures: amd64\nComponents: main\nSHA256:\n"
    release += "".join(f" {hashlib.sha256(data).hexdigest()} {len(data)} {file}\n" for file, data in indexes.items())
    return files({f"/debian/{path}": package, "/debian/dists/trixie/Release": release} |
                 {f"/debian/dists/trixie/{file}": data for file, data in indexes.items()})


def git(dev):
    """Git's own backend on the developer's home. It takes a push from anyone."""
    def handler(request):
        variables = {"GIT_PROJECT_ROOT": str(dev.home), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "dev",
                     "REQUEST_METHOD": request.method, "PATH_INFO": request.path,
                     "QUERY_STRING": request.target.partition("?")[2]}
        for variable, header in {"CONTENT_TYPE": "Content-Type", "HTTP_CONTENT_ENCODING": "Content-Encoding",
                                 "GIT_PROTOCOL": "Git-Protocol"}.items():
            variables[variable] = request.headers.get(header, "")
        output = dev.run("git", "http-backend", env=variables, input=request.body, text=False).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(int(headers.pop("Status", "200")[:3]), body, headers)
    return handler
