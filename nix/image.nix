# The NixOS guest, as a folder that meets the boot contract of docs/images.md.
{
  lib,
  path,
  runCommand,
  closureInfo,
  pkgsStatic,
  cpio,
  erofs-utils,
  kmod,
  xz,
  zstd,
  guestModules ? [ ],
  # A store path. It becomes `nixpkgs` in the guest's flake registry, which spares each jail a download.
  nixpkgsSource ? null,
}:
let
  # Not pkgs.nixos, under which a module cannot set nixpkgs.config.
  inherit
    (import (path + "/nixos/lib/eval-config.nix") {
      system = null;
      modules = [
        ./guest.nix
        { nixpkgs.flake.source = nixpkgsSource; }
      ]
      ++ guestModules;
    })
    config
    ;
  inherit (config.system.build) toplevel;
  inherit (config.boot.kernelPackages) kernel;
in
runCommand "agent-jail-guest"
  {
    nativeBuildInputs = [
      config.nix.package
      cpio
      erofs-utils
      kmod
      xz
      zstd
    ];
    description = builtins.toJSON {
      contract = 1;
      system = "${config.system.nixos.distroName} ${config.system.nixos.release}";
      cmdline = toString ([ "jail_init=${toplevel}/init" ] ++ config.boot.kernelParams);
    };
    preferLocalBuild = true;
    passthru = { inherit config; };
    meta.platforms = [ "x86_64-linux" ];
  }
  ''
    mkdir $out
    ln -s ${kernel}/${config.system.boot.loader.kernelFile} $out/kernel
    sh ${../guest/boot}/make-initrd ${lib.getBin pkgsStatic.busybox}/bin/busybox \
      ${config.system.modulesTree} ${kernel.modDirVersion} >$out/initrd
    sh ${../guest/nixos/pack} ${closureInfo { rootPaths = [ toplevel ]; }} $out/root.erofs
    printf '%s\n' "$description" >$out/image.json
  ''
