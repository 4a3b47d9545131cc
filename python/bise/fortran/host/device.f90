! The host's use of the GPU. Without OpenACC, none of this does anything.
module device
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int
  implicit none
  private
  public :: place_reals, place_integers, place_flags, fetch, keep_busy, wait_for_device

  ! For the host's loops, and through BISE_ACC_QUEUE for the granules.
  integer, parameter :: queue = 1

contains

  ! The array gets a copy on the device, for good.
  subroutine place_reals(a, n)
    integer, intent(in) :: n
    real(c_double), intent(in) :: a(n)
    !$acc enter data copyin(a(1:n))
  end subroutine

  subroutine place_integers(a, n)
    integer, intent(in) :: n
    integer(c_int), intent(in) :: a(n)
    !$acc enter data copyin(a(1:n))
  end subroutine

  subroutine place_flags(a, n)
    integer, intent(in) :: n
    logical(c_bool), intent(in) :: a(n)
    !$acc enter data copyin(a(1:n))
  end subroutine

  subroutine fetch(a, n)
    integer, intent(in) :: n
    real(c_double), intent(inout) :: a(n)
    call wait_for_device()
    !$acc update host(a(1:n))
  end subroutine

  ! Stands in for the model's own loops. They undo each other, so the array keeps its bits unless a
  ! granule runs beside them.
  subroutine keep_busy(a, n, pairs)
    integer, intent(in) :: n, pairs
    real(c_double), intent(inout) :: a(n)
    integer :: loop, i
    do loop = 1, 2*pairs
      !$acc parallel loop gang vector present(a(1:n)) async(queue)
      do i = 1, n
        a(i) = -a(i)
      end do
    end do
  end subroutine

  subroutine wait_for_device()
    !$acc wait(queue)
  end subroutine

end module
