! Wall-clock timers, and their report in the layout of ICON's.
module timers
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: timer, report

  type :: timer
    character(24) :: name
    ! How far the report indents it under the timer before.
    integer :: depth
    integer(int64) :: began = 0
    real(real64), allocatable :: seconds(:)
  contains
    procedure :: start, finish
  end type

contains

  subroutine start(self)
    class(timer), intent(inout) :: self
    if (.not. allocated(self%seconds)) allocate (self%seconds(0))
    call system_clock(self%began)
  end subroutine

  subroutine finish(self)
    class(timer), intent(inout) :: self
    integer(int64) :: now, rate
    call system_clock(now, rate)
    self%seconds = [self%seconds, real(now - self%began, real64)/rate]
  end subroutine

  subroutine report(rows)
    type(timer), intent(in) :: rows(:)
    character(*), parameter :: rule = ' '//repeat('-', 24)//'   -------'// &
                               repeat('   '//repeat('-', 12), 3)//repeat('   '//repeat('-', 13), 3)
    character(24) :: label
    integer :: row

    print '(/, a, /)', ' Timer report'
    print '(a)', rule
    print '(a)', ' name                       # calls   t_min          t_avg          t_max'// &
      '          total min (s)   total max (s)   total avg (s)'
    print '(a, /)', rule
    do row = 1, size(rows)
      associate (depth => rows(row)%depth, seconds => rows(row)%seconds)
        label = rows(row)%name
        if (depth > 0) label = repeat(' ', 3*depth - 2)//'L '//trim(rows(row)%name)
        ! With one rank, the least, the most and the mean of the ranks' totals are the same.
        print '(1x, a, 3x, i7, 3(3x, f11.5, "s"), 3(3x, f13.3))', label, size(seconds), &
          minval(seconds), sum(seconds)/size(seconds), maxval(seconds), spread(sum(seconds), 1, 3)
      end associate
    end do
    print '(1x, a)', repeat('-', len(rule) - 1)
  end subroutine

end module
