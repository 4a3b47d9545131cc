! Reads and writes the files in the current folder, one for each argument of the bindings.
! A file holds the rank and the extents as 32-bit integers, then the elements in Fortran's order.
! Every array is allocated here and never freed: the granules keep pointers to it.
module case_files
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int
  implicit none
  private
  public :: real0, real1, real2, real3, int0, int1, int2, int3, flag0, flag1, exists, write_real2

contains

  logical function exists(name)
    character(*), intent(in) :: name
    inquire (file=name//'.bin', exist=exists)
  end function

  ! Leaves the file at its first element.
  integer function opened(name, extents) result(unit)
    character(*), intent(in) :: name
    integer(c_int), intent(out) :: extents(:)
    integer(c_int) :: stored_rank
    open (newunit=unit, file=name//'.bin', access='stream', status='old', action='read')
    read (unit) stored_rank
    if (stored_rank /= size(extents)) error stop name//' has another rank than the bindings take'
    read (unit) extents
  end function

  subroutine write_real2(name, a)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: a(:, :)
    integer :: unit
    open (newunit=unit, file=name//'.bin', access='stream', status='replace', action='write')
    write (unit) 2_c_int, shape(a, c_int), a
    close (unit)
  end subroutine

  function real0(name) result(a)
    character(*), intent(in) :: name
    real(c_double) :: a
    integer(c_int) :: n(0), unit
    unit = opened(name, n)
    read (unit) a
    close (unit)
  end function

  function real1(name) result(a)
    character(*), intent(in) :: name
    real(c_double), pointer, contiguous :: a(:)
    integer(c_int) :: n(1), unit
    unit = opened(name, n)
    allocate (a(n(1)))
    read (unit) a
    close (unit)
  end function

  function real2(name) result(a)
    character(*), intent(in) :: name
    real(c_double), pointer, contiguous :: a(:, :)
    integer(c_int) :: n(2), unit
    unit = opened(name, n)
    allocate (a(n(1), n(2)))
    read (unit) a
    close (unit)
  end function

  function real3(name) result(a)
    character(*), intent(in) :: name
    real(c_double), pointer, contiguous :: a(:, :, :)
    integer(c_int) :: n(3), unit
    unit = opened(name, n)
    allocate (a(n(1), n(2), n(3)))
    read (unit) a
    close (unit)
  end function

  function int0(name) result(a)
    character(*), intent(in) :: name
    integer(c_int) :: a
    integer(c_int) :: n(0), unit
    unit = opened(name, n)
    read (unit) a
    close (unit)
  end function

  function int1(name) result(a)
    character(*), intent(in) :: name
    integer(c_int), pointer, contiguous :: a(:)
    integer(c_int) :: n(1), unit
    unit = opened(name, n)
    allocate (a(n(1)))
    read (unit) a
    close (unit)
  end function

  function int2(name) result(a)
    character(*), intent(in) :: name
    integer(c_int), pointer, contiguous :: a(:, :)
    integer(c_int) :: n(2), unit
    unit = opened(name, n)
    allocate (a(n(1), n(2)))
    read (unit) a
    close (unit)
  end function

  function int3(name) result(a)
    character(*), intent(in) :: name
    integer(c_int), pointer, contiguous :: a(:, :, :)
    integer(c_int) :: n(3), unit
    unit = opened(name, n)
    allocate (a(n(1), n(2), n(3)))
    read (unit) a
    close (unit)
  end function

  function flag0(name) result(a)
    character(*), intent(in) :: name
    logical(c_bool) :: a
    integer(c_int) :: n(0), unit
    unit = opened(name, n)
    read (unit) a
    close (unit)
  end function

  function flag1(name) result(a)
    character(*), intent(in) :: name
    logical(c_bool), pointer, contiguous :: a(:)
    integer(c_int) :: n(1), unit
    unit = opened(name, n)
    allocate (a(n(1)))
    read (unit) a
    close (unit)
  end function

end module
