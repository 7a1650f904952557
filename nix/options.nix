# What the NixOS module and the home-manager module have in common.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  cfg = config.programs.agent-jail;
  settings = import ./settings.nix lib;
in
{
  options.programs.agent-jail = {
    enable = lib.mkEnableOption "agent-jail, which runs coding agents in a microVM";

    package = lib.mkOption {
      type = lib.types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = lib.literalMD "agent-jail with the NixOS guest";
      description = "The package, before `guestModules` are added.";
    };

    guestModules = lib.mkOption {
      type = lib.types.listOf lib.types.deferredModule;
      default = [ ];
      example = lib.literalExpression "[ ({ pkgs, ... }: { environment.systemPackages = [ pkgs.go ]; }) ]";
      description = "NixOS modules for the guest. The agent can read all that they put in the store.";
    };

    settings = lib.mkOption {
      inherit (settings) type;
      default = { };
      example = {
        jail.memory = "8G";
        network.allow = [ "@nix" ];
      };
      description = ''
        Under home-manager, the user's own settings. Under NixOS, the ceiling and the defaults for all users.
      '';
    };

    settingsText = lib.mkOption {
      type = lib.types.str;
      default = settings.text cfg.settings;
      internal = true;
      readOnly = true;
    };

    finalPackage = lib.mkOption {
      type = lib.types.package;
      default =
        if cfg.guestModules == [ ] then
          cfg.package
        else if cfg.package.guestImage or null == null then
          throw "programs.agent-jail.guestModules needs a package with the NixOS guest"
        else
          cfg.package.override { guestImage = cfg.package.guestImage.override { inherit (cfg) guestModules; }; };
      defaultText = lib.literalMD "`package`, with `guestModules`";
      readOnly = true;
      description = "The package that is installed.";
    };
  };
}
