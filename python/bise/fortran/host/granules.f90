! Hands the grid, the static fields and the options to ICON4Py's granules, as ICON does at start-up.
module granules
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int
  use case_files
  use icon4py_bindings, only: diffusion_init, grid_init, solve_nh_init
  implicit none
  private
  public :: initialise, require

  ! ICON4Py's default, which bise:activate makes Bise. 1 is DaCe and 2 is GTFN.
  integer(c_int), parameter :: default_backend = 0

  ! What more than one call takes.
  logical(c_bool), pointer, contiguous :: c_owner_mask(:)
  real(c_double), pointer, contiguous :: nudgecoeff_e(:), rbf_vec_coeff_v(:, :, :)
  real(c_double), pointer, contiguous, dimension(:, :) :: e_bln_c_s, geofac_div, geofac_n2s, &
                                                          geofac_grg_x, geofac_grg_y, wgtfac_c, &
                                                          theta_ref_mc

contains

  ! The bindings return 1 for success, 2 after an exception, and 0 if Python did not start.
  subroutine require(rc, routine)
    integer(c_int), intent(in) :: rc
    character(*), intent(in) :: routine
    if (rc /= 1) error stop routine//' failed'
  end subroutine

  subroutine initialise(communicator)
    integer(c_int), intent(in) :: communicator
    c_owner_mask => flag1('c_owner_mask')
    nudgecoeff_e => real1('nudgecoeff_e')
    rbf_vec_coeff_v => real3('rbf_vec_coeff_v')
    e_bln_c_s => real2('e_bln_c_s')
    geofac_div => real2('geofac_div')
    geofac_n2s => real2('geofac_n2s')
    geofac_grg_x => real2('geofac_grg_x')
    geofac_grg_y => real2('geofac_grg_y')
    wgtfac_c => real2('wgtfac_c')
    theta_ref_mc => real2('theta_ref_mc')
    call initialise_grid(communicator)
    call initialise_dycore()
    call initialise_diffusion()
  end subroutine

  subroutine initialise_grid(communicator)
    integer(c_int), intent(in) :: communicator
    integer(c_int) :: rc
    call grid_init( &
      cell_starts=int1('cell_starts'), cell_ends=int1('cell_ends'), &
      vertex_starts=int1('vertex_starts'), vertex_ends=int1('vertex_ends'), &
      edge_starts=int1('edge_starts'), edge_ends=int1('edge_ends'), c2e=int2('c2e'), &
      e2c=int2('e2c'), c2e2c=int2('c2e2c'), e2c2e=int2('e2c2e'), e2v=int2('e2v'), &
      v2e=int2('v2e'), v2c=int2('v2c'), e2c2v=int2('e2c2v'), c2v=int2('c2v'), &
      c_owner_mask=c_owner_mask, e_owner_mask=flag1('e_owner_mask'), &
      v_owner_mask=flag1('v_owner_mask'), c_glb_index=int1('c_glb_index'), &
      e_glb_index=int1('e_glb_index'), v_glb_index=int1('v_glb_index'), &
      tangent_orientation=real1('tangent_orientation'), &
      inverse_primal_edge_lengths=real1('inverse_primal_edge_lengths'), &
      inv_dual_edge_length=real1('inv_dual_edge_length'), &
      inv_vert_vert_length=real1('inv_vert_vert_length'), edge_areas=real1('edge_areas'), &
      f_e=real1('f_e'), cell_center_lat=real1('cell_center_lat'), &
      cell_center_lon=real1('cell_center_lon'), cell_areas=real1('cell_areas'), &
      primal_normal_vert_x=real2('primal_normal_vert_x'), &
      primal_normal_vert_y=real2('primal_normal_vert_y'), &
      dual_normal_vert_x=real2('dual_normal_vert_x'), &
      dual_normal_vert_y=real2('dual_normal_vert_y'), &
      primal_normal_cell_x=real2('primal_normal_cell_x'), &
      primal_normal_cell_y=real2('primal_normal_cell_y'), &
      dual_normal_cell_x=real2('dual_normal_cell_x'), &
      dual_normal_cell_y=real2('dual_normal_cell_y'), edge_center_lat=real1('edge_center_lat'), &
      edge_center_lon=real1('edge_center_lon'), primal_normal_x=real1('primal_normal_x'), &
      primal_normal_y=real1('primal_normal_y'), vct_a=real1('vct_a'), &
      lowest_layer_thickness=real0('lowest_layer_thickness'), &
      model_top_height=real0('model_top_height'), stretch_factor=real0('stretch_factor'), &
      flat_height=real0('flat_height'), &
      rayleigh_damping_height=real0('rayleigh_damping_height'), &
      mean_cell_area=real0('mean_cell_area'), comm_id=communicator, &
      num_vertices=int0('num_vertices'), num_cells=int0('num_cells'), &
      num_edges=int0('num_edges'), vertical_size=int0('vertical_size'), &
      limited_area=flag0('limited_area'), backend=default_backend, rc=rc)
    call require(rc, 'grid_init')
  end subroutine

  subroutine initialise_dycore()
    ! The points where the pressure gradient reaches below the ground. There may be none.
    integer(c_int), pointer, contiguous :: pg_edgeidx(:) => null(), pg_vertidx(:) => null()
    real(c_double), pointer, contiguous :: pg_exdist(:) => null()
    integer(c_int) :: rc
    if (exists('pg_exdist')) then
      pg_edgeidx => int1('pg_edgeidx')
      pg_vertidx => int1('pg_vertidx')
      pg_exdist => real1('pg_exdist')
    end if
    call solve_nh_init( &
      c_lin_e=real2('c_lin_e'), c_intp=real2('c_intp'), e_flx_avg=real2('e_flx_avg'), &
      geofac_grdiv=real2('geofac_grdiv'), geofac_rot=real2('geofac_rot'), &
      pos_on_tplane_e_1=real2('pos_on_tplane_e_1'), &
      pos_on_tplane_e_2=real2('pos_on_tplane_e_2'), rbf_vec_coeff_e=real2('rbf_vec_coeff_e'), &
      e_bln_c_s=e_bln_c_s, rbf_vec_coeff_v=rbf_vec_coeff_v, geofac_div=geofac_div, &
      geofac_n2s=geofac_n2s, geofac_grg_x=geofac_grg_x, geofac_grg_y=geofac_grg_y, &
      nudgecoeff_e=nudgecoeff_e, mask_prog_halo_c=flag1('mask_prog_halo_c'), &
      rayleigh_w=real1('rayleigh_w'), exner_exfac=real2('exner_exfac'), &
      exner_ref_mc=real2('exner_ref_mc'), wgtfac_c=wgtfac_c, wgtfacq_c=real2('wgtfacq_c'), &
      inv_ddqz_z_full=real2('inv_ddqz_z_full'), rho_ref_mc=real2('rho_ref_mc'), &
      theta_ref_mc=theta_ref_mc, vwind_expl_wgt=real1('vwind_expl_wgt'), &
      d_exner_dz_ref_ic=real2('d_exner_dz_ref_ic'), ddqz_z_half=real2('ddqz_z_half'), &
      theta_ref_ic=real2('theta_ref_ic'), d2dexdz2_fac1_mc=real2('d2dexdz2_fac1_mc'), &
      d2dexdz2_fac2_mc=real2('d2dexdz2_fac2_mc'), rho_ref_me=real2('rho_ref_me'), &
      theta_ref_me=real2('theta_ref_me'), ddxn_z_full=real2('ddxn_z_full'), &
      zdiff_gradp=real3('zdiff_gradp'), vertidx_gradp=int3('vertidx_gradp'), &
      pg_edgeidx=pg_edgeidx, pg_vertidx=pg_vertidx, pg_exdist=pg_exdist, &
      ddqz_z_full_e=real2('ddqz_z_full_e'), ddxt_z_full=real2('ddxt_z_full'), &
      wgtfac_e=real2('wgtfac_e'), wgtfacq_e=real2('wgtfacq_e'), &
      vwind_impl_wgt=real1('vwind_impl_wgt'), hmask_dd3d=real1('hmask_dd3d'), &
      scalfac_dd3d=real1('scalfac_dd3d'), coeff1_dwdz=real2('coeff1_dwdz'), &
      coeff2_dwdz=real2('coeff2_dwdz'), coeff_gradekin=real2('coeff_gradekin'), &
      c_owner_mask=c_owner_mask, itime_scheme=int0('itime_scheme'), &
      iadv_rhotheta=int0('iadv_rhotheta'), igradp_method=int0('igradp_method'), &
      rayleigh_type=int0('rayleigh_type'), divdamp_order=int0('divdamp_order'), &
      divdamp_type=int0('divdamp_type'), l_vert_nested=flag0('l_vert_nested'), &
      ldeepatmo=flag0('ldeepatmo'), iau_init=flag0('iau_init'), &
      extra_diffu=flag0('extra_diffu'), rhotheta_offctr=real0('rhotheta_offctr'), &
      veladv_offctr=real0('veladv_offctr'), nudge_max_coeff=real0('nudge_max_coeff'), &
      divdamp_fac=real0('divdamp_fac'), divdamp_fac2=real0('divdamp_fac2'), &
      divdamp_fac3=real0('divdamp_fac3'), divdamp_fac4=real0('divdamp_fac4'), &
      divdamp_z=real0('divdamp_z'), divdamp_z2=real0('divdamp_z2'), &
      divdamp_z3=real0('divdamp_z3'), divdamp_z4=real0('divdamp_z4'), &
      nflat_gradp=int0('nflat_gradp'), backend=default_backend, rc=rc)
    call require(rc, 'solve_nh_init')
  end subroutine

  subroutine initialise_diffusion()
    ! The points on steep slopes, where temperature diffuses at constant height. There may be none.
    integer(c_int), pointer, contiguous :: zd_cellidx(:, :) => null(), zd_vertidx(:, :) => null()
    real(c_double), pointer, contiguous :: zd_intcoef(:, :) => null(), zd_diffcoef(:) => null()
    integer(c_int) :: rc
    if (exists('zd_diffcoef')) then
      zd_cellidx => int2('zd_cellidx')
      zd_vertidx => int2('zd_vertidx')
      zd_intcoef => real2('zd_intcoef')
      zd_diffcoef => real1('zd_diffcoef')
    end if
    call diffusion_init( &
      theta_ref_mc=theta_ref_mc, wgtfac_c=wgtfac_c, e_bln_c_s=e_bln_c_s, geofac_div=geofac_div, &
      geofac_grg_x=geofac_grg_x, geofac_grg_y=geofac_grg_y, geofac_n2s=geofac_n2s, &
      nudgecoeff_e=nudgecoeff_e, rbf_vec_coeff_v=rbf_vec_coeff_v, zd_cellidx=zd_cellidx, &
      zd_vertidx=zd_vertidx, zd_intcoef=zd_intcoef, zd_diffcoef=zd_diffcoef, &
      ndyn_substeps=int0('ndyn_substeps'), diffusion_type=int0('diffusion_type'), &
      hdiff_w=flag0('hdiff_w'), hdiff_vn=flag0('hdiff_vn'), hdiff_smag_w=flag0('hdiff_smag_w'), &
      zdiffu_t=flag0('zdiffu_t'), type_t_diffu=int0('type_t_diffu'), &
      type_vn_diffu=int0('type_vn_diffu'), hdiff_efdt_ratio=real0('hdiff_efdt_ratio'), &
      hdiff_w_efdt_ratio=real0('hdiff_w_efdt_ratio'), &
      smagorinski_scaling_factor=real0('smagorinski_scaling_factor'), &
      smagorinski_scaling_factor2=real0('smagorinski_scaling_factor2'), &
      smagorinski_scaling_factor3=real0('smagorinski_scaling_factor3'), &
      smagorinski_scaling_factor4=real0('smagorinski_scaling_factor4'), &
      smagorinski_scaling_height=real0('smagorinski_scaling_height'), &
      smagorinski_scaling_height2=real0('smagorinski_scaling_height2'), &
      smagorinski_scaling_height3=real0('smagorinski_scaling_height3'), &
      smagorinski_scaling_height4=real0('smagorinski_scaling_height4'), &
      hdiff_temp=flag0('hdiff_temp'), denom_diffu_v=real0('denom_diffu_v'), &
      nudge_max_coeff=real0('diffusion_nudge_max_coeff'), itype_sher=int0('itype_sher'), &
      iforcing=int0('iforcing'), a_hshr=real0('a_hshr'), loutshs=flag0('loutshs'), &
      backend=default_backend, rc=rc)
    call require(rc, 'diffusion_init')
  end subroutine

end module
