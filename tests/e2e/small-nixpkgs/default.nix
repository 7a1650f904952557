let
  pkgs = rec {
    path = ./.;
    lib = rec {
      mkDefault = value: value;
      mkForce = mkDefault;
      getBin = mkDefault;
    };
    callPackage =
      file: arguments: import file (builtins.intersectAttrs (builtins.functionArgs (import file)) pkgs // arguments);

    # With Nix's sandbox off, a build finds its tools in /usr.
    runCommand =
      name: attributes: script:
      derivation (
        removeAttrs attributes [
          "meta"
          "passthru"
        ]
        // {
          inherit name;
          system = "x86_64-linux";
          builder = "/bin/sh";
          args = [
            "-ec"
            # Nix may kill a builder that closes its output before it exits, as the last program would.
            "${script}\n:"
          ];
          PATH = "/usr/bin:/usr/sbin";
        }
      );
    cpio = null;
    erofs-utils = null;
    kmod = null;
    xz = null;
    zstd = null;

    closureInfo =
      { rootPaths }:
      runCommand "closure-info" { inherit rootPaths; } ''
        mkdir $out
        nix-store --query --requisites $rootPaths >$out/store-paths
        xargs nix-store --dump-db <$out/store-paths >$out/registration
      '';

    # The test writes debian-image, which names the folder of that image.
    debianParts = runCommand "debian-parts" { } "sh ${./take-debian-parts} ${builtins.readFile ./debian-image}";
    pkgsStatic.busybox = runCommand "busybox" { } "install -D ${debianParts}/bin/busybox $out/bin/busybox";
  };
in
pkgs
