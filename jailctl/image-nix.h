/* Has Nix build the NixOS guest, from the flake that we ship and the user's own modules. No project's Nix
 * code is ever evaluated on the host. */
#pragma once

#include "common/base.h"

/* Whether this computer has a Nix that can evaluate the nixpkgs that we pin. */
bool image_nix_is_possible(void);

/* Makes the image IMAGE_NIXOS a link into the store. The caller holds the lock on the images. A failure
 * leaves the old one. */
bool image_nix_build(GError **error);
