! Stands in for ICON: owns the arrays, and steps them with ICON4Py's granules through the generated
! bindings. It runs in a folder of case files, and leaves its states and its timers' samples there.
program host
  use mpi
  use case_files, only: int0, write_real2
  use device, only: wait_for_device
  use granules, only: initialise
  use stepping
  use timers
  implicit none

  type(timer) :: total, model_init, first_steps, integrate_nh, nh_solve, nh_hdiff
  ! So many pairs of the host's loops keep a GPU busy until the next call has launched its first kernel.
  integer, parameter :: pairs = 8
  integer :: step, number, status

  total = timer('total', 0)
  model_init = timer('model_init', 1)
  first_steps = timer('first_steps', 1)
  integrate_nh = timer('integrate_nh', 1)
  nh_solve = timer('nh_solve', 2)
  nh_hdiff = timer('nh_hdiff', 2)

  call MPI_Init(status)
  call total%start()

  call model_init%start()
  call initialise(MPI_COMM_WORLD)
  call read_state()
  call model_init%finish()

  ! These also compile kernels, so they stay out of the granules' timers.
  do step = 1, int0('checked_steps')
    call first_steps%start()
    do number = 1, ndyn_substeps
      call substep(number)
      call own_loops(pairs)
    end do
    call diffuse()
    call own_loops(pairs)
    call first_steps%finish()
  end do
  call write_state('checked_')

  do step = 1, int0('timed_steps')
    call own_loops(1)
    call wait_for_device()
    call integrate_nh%start()
    do number = 1, ndyn_substeps
      call nh_solve%start()
      call substep(number)
      if (number == ndyn_substeps) call wait_for_device()
      call nh_solve%finish()
    end do
    call nh_hdiff%start()
    call diffuse()
    call wait_for_device()
    call nh_hdiff%finish()
    call integrate_nh%finish()
  end do
  call write_state('final_')

  call total%finish()
  call report([total, model_init, first_steps, integrate_nh, nh_solve, nh_hdiff])
  call write_real2('nh_solve', reshape(nh_solve%seconds, [ndyn_substeps, size(nh_hdiff%seconds)]))
  call write_real2('nh_hdiff', reshape(nh_hdiff%seconds, [1, size(nh_hdiff%seconds)]))
  call MPI_Finalize(status)
end program
