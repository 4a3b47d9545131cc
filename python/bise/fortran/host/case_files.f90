! Reads and writes the files in the current folder, one for each argument of the bindings.
! A file holds the rank and the extents as 32-bit integers, then the elements in Fortran's order.
! Every array is allocated here and never freed: the granules keep pointers to it.
! With OpenACC it has a copy on the device.
module case_files
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int
  use device
  implicit none
  private
  public :: real0, real1, real2, real3, int0, int1, int2, int3, flag0, flag1, exists, write_real2

  ! The file that is being read, and the extents of its array.
  integer, parameter :: unit = 10
  integer(c_int) :: n(3)

contains

  logical function exists(name)
    character(*), intent(in) :: name
    inquire (file=name//'.bin', exist=exists)
  end function

  ! Leaves the file at its first element. Opening the next one closes it.
  subroutine open_file(name, rank)
    character(*), intent(in) :: name
    integer, intent(in) :: rank
    integer(c_int) :: stored_rank
    open (unit, file=name//'.bin', access='stream', status='old', action='read', position='rewind')
    read (unit) stored_rank
    if (stored_rank /= rank) error stop name//' has another rank than the bindings take'
    read (unit) n(:rank)
  end subroutine

  subroutine write_real2(name, a)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: a(:, :)
    integer :: output
    open (newunit=output, file=name//'.bin', access='stream', status='replace', action='write')
    write (output) 2_c_int, shape(a, c_int), a
    close (output)
  end subroutine

  real(c_double) function real0(name) result(a)
    character(*), intent(in) :: name
    call open_file(name, 0)
    read (unit) a
  end function

  function real1(name) result(a)
    character(*), intent(in) :: name
    real(c_double), pointer, contiguous :: a(:)
    call open_file(name, 1)
    allocate (a(n(1)))
    read (unit) a
    call place_reals(a, size(a))
  end function

  function real2(name) result(a)
    character(*), intent(in) :: name
    real(c_double), pointer, contiguous :: a(:, :)
    call open_file(name, 2)
    allocate (a(n(1), n(2)))
    read (unit) a
    call place_reals(a, size(a))
  end function

  function real3(name) result(a)
    character(*), intent(in) :: name
    real(c_double), pointer, contiguous :: a(:, :, :)
    call open_file(name, 3)
    allocate (a(n(1), n(2), n(3)))
    read (unit) a
    call place_reals(a, size(a))
  end function

  integer(c_int) function int0(name) result(a)
    character(*), intent(in) :: name
    call open_file(name, 0)
    read (unit) a
  end function

  function int1(name) result(a)
    character(*), intent(in) :: name
    integer(c_int), pointer, contiguous :: a(:)
    call open_file(name, 1)
    allocate (a(n(1)))
    read (unit) a
    call place_integers(a, size(a))
  end function

  function int2(name) result(a)
    character(*), intent(in) :: name
    integer(c_int), pointer, contiguous :: a(:, :)
    call open_file(name, 2)
    allocate (a(n(1), n(2)))
    read (unit) a
    call place_integers(a, size(a))
  end function

  function int3(name) result(a)
    character(*), intent(in) :: name
    integer(c_int), pointer, contiguous :: a(:, :, :)
    call open_file(name, 3)
    allocate (a(n(1), n(2), n(3)))
    read (unit) a
    call place_integers(a, size(a))
  end function

  logical(c_bool) function flag0(name) result(a)
    character(*), intent(in) :: name
    call open_file(name, 0)
    read (unit) a
  end function

  function flag1(name) result(a)
    character(*), intent(in) :: name
    logical(c_bool), pointer, contiguous :: a(:)
    call open_file(name, 1)
    allocate (a(n(1)))
    read (unit) a
    call place_flags(a, size(a))
  end function

end module
