! The model's state, and the calls that advance it. Every array has the shape (nproma, levels).
module stepping
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int
  use case_files
  use device
  use granules, only: require
  use icon4py_bindings, only: diffusion_run, solve_nh_run
  implicit none
  private
  public :: read_state, write_state, substep, diffuse, own_loops, ndyn_substeps

  type :: prognostic
    real(c_double), pointer, contiguous, dimension(:, :) :: vn, w, rho, exner, theta_v
  end type

  type :: tendency
    real(c_double), pointer, contiguous :: at(:, :)
  end type

  ! Two time levels of each, which change roles by index.
  type(prognostic) :: prog(2)
  type(tendency) :: ddt_vn_apc(2), ddt_w_adv(2)
  integer :: nnow = 1, vn_predictor = 1, w_predictor = 1

  real(c_double), pointer, contiguous, dimension(:, :) :: &
    exner_pr, exner_dyn_incr, ddt_exner_phy, ddt_vn_phy, grf_tend_rho, grf_tend_thv, grf_tend_vn, &
    mass_fl_e, mass_flx_me, vn_traj, vt, &
    w_concorr_c, theta_v_ic, rho_ic, grf_tend_w, vn_ie, mass_flx_ic, vol_flx_ic, &
    hdef_ic, div_ic, dwdx, dwdy
  ! Without incremental analysis updates, ICON does not allocate these.
  real(c_double), pointer, contiguous, dimension(:, :) :: &
    vn_incr => null(), rho_incr => null(), exner_incr => null()
  real(c_double), target :: max_vcfl(1) = 0

  integer(c_int), protected :: ndyn_substeps
  real(c_double) :: dtime, divdamp_fac_o2
  logical(c_bool) :: lprep_adv, at_initial_timestep = .true.
  logical(c_bool), parameter :: no = .false.

contains

  subroutine read_state()
    integer :: level, full(2), half(2)
    dtime = real0('dtime')
    ndyn_substeps = int0('ndyn_substeps_var')
    divdamp_fac_o2 = real0('divdamp_fac_o2')
    lprep_adv = flag0('lprep_adv')
    exner_pr => real2('exner_pr')
    full = shape(exner_pr)
    half = full + [0, 1]
    do level = 1, 2
      prog(level)%vn => real2('vn')
      prog(level)%w => real2('w')
      prog(level)%rho => real2('rho')
      prog(level)%exner => real2('exner')
      prog(level)%theta_v => real2('theta_v')
      ddt_vn_apc(level)%at => zeros(full)
      ddt_w_adv(level)%at => zeros(half)
    end do
    exner_dyn_incr => zeros(full); ddt_exner_phy => zeros(full); ddt_vn_phy => zeros(full)
    grf_tend_rho => zeros(full); grf_tend_thv => zeros(full); grf_tend_vn => zeros(full)
    mass_fl_e => zeros(full); mass_flx_me => zeros(full); vn_traj => zeros(full); vt => zeros(full)
    w_concorr_c => zeros(half); theta_v_ic => zeros(half); rho_ic => zeros(half)
    grf_tend_w => zeros(half); vn_ie => zeros(half)
    mass_flx_ic => zeros(half); vol_flx_ic => zeros(half)
    hdef_ic => zeros(half); div_ic => zeros(half); dwdx => zeros(half); dwdy => zeros(half)
  end subroutine

  function zeros(extents) result(a)
    integer, intent(in) :: extents(2)
    real(c_double), pointer, contiguous :: a(:, :)
    allocate (a(extents(1), extents(2)), source=0.0_c_double)
    call place_reals(a, size(a))
  end function

  subroutine write_state(prefix)
    character(*), intent(in) :: prefix
    call write_field(prefix//'vn', prog(nnow)%vn)
    call write_field(prefix//'w', prog(nnow)%w)
    call write_field(prefix//'rho', prog(nnow)%rho)
    call write_field(prefix//'exner', prog(nnow)%exner)
    call write_field(prefix//'theta_v', prog(nnow)%theta_v)
  end subroutine

  subroutine write_field(name, a)
    character(*), intent(in) :: name
    real(c_double), contiguous, intent(inout) :: a(:, :)
    call fetch(a, size(a))
    call write_real2(name, a)
  end subroutine

  subroutine own_loops(pairs)
    integer, intent(in) :: pairs
    call keep_busy(prog(nnow)%vn, size(prog(nnow)%vn), pairs)
  end subroutine

  subroutine substep(number)
    integer(c_int), intent(in) :: number
    integer(c_int) :: rc
    integer :: nnew

    ! A predictor reuses the tendencies of the corrector before it.
    if (number > 1 .or. .not. at_initial_timestep) w_predictor = other(w_predictor)
    if (number > 1) vn_predictor = other(vn_predictor)
    nnew = other(nnow)
    call solve_nh_run( &
      rho_now=prog(nnow)%rho, rho_new=prog(nnew)%rho, &
      exner_now=prog(nnow)%exner, exner_new=prog(nnew)%exner, &
      w_now=prog(nnow)%w, w_new=prog(nnew)%w, &
      theta_v_now=prog(nnow)%theta_v, theta_v_new=prog(nnew)%theta_v, &
      vn_now=prog(nnow)%vn, vn_new=prog(nnew)%vn, &
      ddt_vn_apc_ntl1=ddt_vn_apc(vn_predictor)%at, &
      ddt_vn_apc_ntl2=ddt_vn_apc(other(vn_predictor))%at, &
      ddt_w_adv_ntl1=ddt_w_adv(w_predictor)%at, ddt_w_adv_ntl2=ddt_w_adv(other(w_predictor))%at, &
      w_concorr_c=w_concorr_c, theta_v_ic=theta_v_ic, rho_ic=rho_ic, exner_pr=exner_pr, &
      exner_dyn_incr=exner_dyn_incr, ddt_exner_phy=ddt_exner_phy, ddt_vn_phy=ddt_vn_phy, &
      grf_tend_rho=grf_tend_rho, grf_tend_thv=grf_tend_thv, grf_tend_w=grf_tend_w, &
      grf_tend_vn=grf_tend_vn, mass_fl_e=mass_fl_e, vn_ie=vn_ie, vt=vt, &
      vn_incr=vn_incr, rho_incr=rho_incr, exner_incr=exner_incr, &
      mass_flx_me=mass_flx_me, mass_flx_ic=mass_flx_ic, vol_flx_ic=vol_flx_ic, vn_traj=vn_traj, &
      dtime=dtime/ndyn_substeps, max_vcfl_size1_array=max_vcfl, lprep_adv=lprep_adv, &
      at_initial_timestep=at_initial_timestep, divdamp_fac_o2=divdamp_fac_o2, &
      ndyn_substeps_var=ndyn_substeps, idyn_timestep=number, &
      is_iau_active=no, iau_wgt_dyn=0.0_c_double, rc=rc)
    call require(rc, 'solve_nh_run')
    nnow = nnew
    if (number == ndyn_substeps) at_initial_timestep = no
  end subroutine

  subroutine diffuse()
    integer(c_int) :: rc
    call diffusion_run( &
      w=prog(nnow)%w, vn=prog(nnow)%vn, exner=prog(nnow)%exner, theta_v=prog(nnow)%theta_v, &
      rho=prog(nnow)%rho, hdef_ic=hdef_ic, div_ic=div_ic, dwdx=dwdx, dwdy=dwdy, dtime=dtime, &
      linit=no, rc=rc)
    call require(rc, 'diffusion_run')
  end subroutine

  integer function other(level)
    integer, intent(in) :: level
    other = 3 - level
  end function

end module
