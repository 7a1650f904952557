# Not NixOS: a small system in its shape, which takes the units, Nix's settings and the variables from the modules.
{ modules, ... }:
let
  pkgs = import ../..;
  load = module: if builtins.isPath module then import module { inherit pkgs; inherit (pkgs) lib; } else module;
  gather = part: builtins.foldl' (all: module: all // part (load module)) { } modules;
  lines = line: set: builtins.concatStringsSep "" (builtins.attrValues (builtins.mapAttrs line set));

  programs = pkgs.runCommand "programs" { } "sh ${../../copy-programs}";
  toplevel = pkgs.runCommand "small-system" {
    inherit programs;
    inherit (pkgs.pkgsStatic) busybox;
    unit = (gather (module: module.systemd.units or { }))."jail-guest.service".text;
    nixSettings = lines (name: value: "${name} = ${toString value}\n") (gather (module: module.nix.settings or { }));
    variables = lines (name: value: "export ${name}=\"${value}\"\n") (
      gather (module: module.environment.variables or { })
    );
  } "sh ${../../make-system}";
in
{
  config = {
    system = {
      build = { inherit toplevel; };
      nixos = {
        distroName = "A small store";
        release = "for tests";
      };
      modulesTree = pkgs.debianParts;
      boot.loader.kernelFile = "bzImage";
    };
    boot = {
      kernelPackages.kernel = pkgs.debianParts // {
        modDirVersion = "0.0";
      };
      kernelParams = [ "loglevel=4" ];
    };
    nix.package = null;
  };
}
