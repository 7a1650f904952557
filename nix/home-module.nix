{ config, lib, ... }:
let
  cfg = config.programs.agent-jail;
in
{
  imports = [ ./options.nix ];

  config = lib.mkIf cfg.enable {
    home.packages = [ cfg.finalPackage ];
    xdg.configFile."agent-jail/config" = lib.mkIf (cfg.settingsText != "") { text = cfg.settingsText; };
  };
}
