"""Arguments of ICON4Py's bindings, each with the attribute of ICON4Py's objects that it becomes."""


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


TABLES = ("c2e", "e2c", "c2e2c", "e2c2e", "e2v", "v2e", "v2c", "e2c2v", "c2v")
GRID = _same("num_cells num_edges num_vertices limited_area") | {"vertical_size": "num_levels"}
PROGNOSTICS = _same("vn w rho exner theta_v")
VERTICAL = _same(
    "lowest_layer_thickness model_top_height stretch_factor flat_height rayleigh_damping_height"
)
CELLS = _same("cell_center_lat cell_center_lon mean_cell_area") | {"cell_areas": "area"}
EDGES = _same("tangent_orientation inverse_primal_edge_lengths edge_areas") | {
    "inv_dual_edge_length": "inverse_dual_edge_lengths",
    "inv_vert_vert_length": "inverse_vertex_vertex_lengths",
    "f_e": "coriolis_frequency",
}
# Attributes that hold two arguments.
EDGE_PAIRS = {
    "edge_center": ("edge_center_lat", "edge_center_lon"),
    "primal_normal": ("primal_normal_x", "primal_normal_y"),
    "primal_normal_vert": ("primal_normal_vert_x", "primal_normal_vert_y"),
    "primal_normal_cell": ("primal_normal_cell_x", "primal_normal_cell_y"),
    "dual_normal_vert": ("dual_normal_vert_x", "dual_normal_vert_y"),
    "dual_normal_cell": ("dual_normal_cell_x", "dual_normal_cell_y"),
}
INTERPOLATION = _same(
    "c_lin_e c_intp e_flx_avg geofac_grdiv geofac_rot pos_on_tplane_e_1 pos_on_tplane_e_2 "
    "e_bln_c_s geofac_div geofac_n2s geofac_grg_x geofac_grg_y nudgecoeff_e"
)
METRICS = _same(
    "mask_prog_halo_c rayleigh_w wgtfac_c wgtfac_e inv_ddqz_z_full ddqz_z_half ddqz_z_full_e "
    "d2dexdz2_fac1_mc d2dexdz2_fac2_mc ddxn_z_full ddxt_z_full zdiff_gradp coeff1_dwdz "
    "coeff2_dwdz coeff_gradekin"
) | {
    "exner_exfac": "time_extrapolation_parameter_for_exner",
    "exner_ref_mc": "reference_exner_at_cells_on_model_levels",
    "rho_ref_mc": "reference_rho_at_cells_on_model_levels",
    "rho_ref_me": "reference_rho_at_edges_on_model_levels",
    "theta_ref_mc": "reference_theta_at_cells_on_model_levels",
    "theta_ref_ic": "reference_theta_at_cells_on_half_levels",
    "theta_ref_me": "reference_theta_at_edges_on_model_levels",
    "d_exner_dz_ref_ic": "ddz_of_reference_exner_at_cells_on_half_levels",
    "vwind_expl_wgt": "exner_w_explicit_weight_parameter",
    "vwind_impl_wgt": "exner_w_implicit_weight_parameter",
    "hmask_dd3d": "horizontal_mask_for_3d_divdamp",
    "scalfac_dd3d": "scaling_factor_for_3d_divdamp",
}

_BANDS = ("", "2", "3", "4")
_DYCORE_REALS = (
    _same("rhotheta_offctr veladv_offctr")
    | {"nudge_max_coeff": "max_nudging_coefficient"}
    | {f"divdamp_fac{band}": f"fourth_order_divdamp_factor{band}" for band in _BANDS}
    | {f"divdamp_z{band}": f"fourth_order_divdamp_z{band}" for band in _BANDS}
)
DYCORE_OPTIONS = (
    _DYCORE_REALS
    | _same("itime_scheme iadv_rhotheta igradp_method rayleigh_type divdamp_order divdamp_type")
    | _same("l_vert_nested iau_init extra_diffu")
    | {"ldeepatmo": "deepatmos_mode"}
)
_DIFFUSION_REALS = (
    _same("hdiff_efdt_ratio hdiff_w_efdt_ratio a_hshr")
    | _same(" ".join(f"smagorinski_scaling_factor{band}" for band in _BANDS))
    | _same(" ".join(f"smagorinski_scaling_height{band}" for band in _BANDS))
    | {
        "denom_diffu_v": "velocity_boundary_diffusion_denominator",
        # Both granules take a `nudge_max_coeff`.
        "diffusion_nudge_max_coeff": "max_nudging_coefficient",
    }
)
DIFFUSION_OPTIONS = (
    _DIFFUSION_REALS
    | _same("ndyn_substeps diffusion_type type_t_diffu type_vn_diffu iforcing loutshs")
    | {
        "hdiff_w": "apply_to_vertical_wind",
        "hdiff_vn": "apply_to_horizontal_wind",
        "hdiff_temp": "apply_to_temperature",
        "hdiff_smag_w": "apply_smag_diff_to_vertical_wind",
        "zdiffu_t": "apply_zdiffusion_t",
        "itype_sher": "shear_type",
    }
)
REAL_OPTIONS = {*_DYCORE_REALS, *_DIFFUSION_REALS, *VERTICAL}
