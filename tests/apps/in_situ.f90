! Reduces an array with ghosts through the Fortran module, as a simulation would.
program in_situ
  use startile_fields
  implicit none
  character, parameter :: z = c_null_char
  integer(c_int64_t), parameter :: n(3) = [4, 3, 2], ghosts(3) = 1, strides(3) = [1, 6, 30], origin(3) = 0
  real(c_float), target :: f(0:5, 0:4, 0:3, 2)
  real(c_double) :: values(4)
  type(c_ptr) :: reducer
  integer :: i, file
  character(9) :: coord_system = 'cylindric'
  logical :: lperi(3) = [.false., .true., .true.], ldensity_nolog = .true.
  namelist /init_pars/ coord_system, lperi
  namelist /density_init_pars/ ldensity_nolog

  f = 1e30
  f(1:4, 1:3, 1:2, 1) = reshape([(i, i=1, 24)], n)
  f(1:4, 1:3, 1:2, 2) = -2
  call check(startile_reducer_create(reducer, 'u,rho'//z, n, ghosts))
  call check(startile_reducer_set(reducer, '--ops'//z, 'max,sum'//z))
  call check(startile_reducer_set(reducer, '--dot'//z, 'flux=rho,u'//z))
  call check(startile_reducer_set(reducer, '--profile'//z, 'z'//z))
  call check(startile_reducer_set(reducer, '--histogram'//z, '2'//z))
  call check(startile_reducer_set(reducer, '--range'//z, '2:20'//z))
  call check(startile_reducer_set(reducer, '--where'//z, z))
  if (startile_reducer_set(reducer, '--ops'//z, 'median'//z) /= 2) error stop 1
  if (index(startile_error_text(), 'median') == 0) error stop 2
  if (startile_reducer_wait(reducer) /= 2) error stop 3
  call check(startile_reducer_start(reducer, startile_host, startile_no_mpi))
  call check(startile_reducer_submit(reducer, [c_loc(f(1, 1, 1, 1)), c_loc(f(1, 1, 1, 2))], 4, n, strides, origin, c_null_ptr))
  call check(startile_reducer_wait(reducer))
  call expect('flux', 'sum', [-600])
  call expect('u', 'profile.max', [12, 24])
  call expect('u', 'histogram', [1, 9, 10, 4])
  call expect('u', 'max_at', [3, 2, 1])
  call expect('u', 'nan_at', [-1, -1, -1])
  if (startile_reducer_get(reducer, 'u'//z, 'rms'//z, values, 1_c_int64_t) /= 2) error stop 4
  if (startile_reducer_get(reducer, 'u'//z, 'histogram'//z, values, 3_c_int64_t) /= 2) error stop 5
  call startile_reducer_free(reducer)

  ! A cylinder with walls at r = 2 and 8, whose cells have the volumes 2, 8, 12 and 8.
  call check(startile_reducer_create(reducer, 'rho'//z, n, ghosts))
  call check(startile_reducer_set(reducer, '--ops'//z, 'mean,integral'//z))
  call check(startile_reducer_set(reducer, '--coords'//z, 'cylindrical'//z))
  call check(startile_reducer_set(reducer, '--spacing'//z, '1'//z))
  call check(startile_reducer_set(reducer, '--profile'//z, 'x'//z))
  call check(startile_reducer_set_axis(reducer, 0, 0, [(2d0*i, i=0, 5)], count=6_c_int64_t))
  if (startile_reducer_read_run(reducer, 'absent'//z) /= 2) error stop 6
  call check(startile_reducer_start(reducer, startile_host, startile_no_mpi))
  call check(startile_reducer_submit(reducer, [c_loc(f(1, 1, 1, 2))], 4, n, strides, origin, c_null_ptr))
  call check(startile_reducer_wait(reducer))
  call expect('rho', 'integral', [-360])
  call expect('rho', 'mean', [-2])
  call expect('rho', 'profile.coordinate', [2, 4, 6, 8])
  call startile_reducer_free(reducer)

  ! The cylinder again, with its system, its walls and its linear density stated by namelists.
  open (newunit=file, file='param.nml', delim='apostrophe', status='replace')
  write (file, nml=init_pars)
  write (file, nml=density_init_pars)
  flush (file)
  call check(startile_reducer_create(reducer, 'lnrho'//z, n, ghosts))
  call check(startile_reducer_set(reducer, '--ops'//z, 'integral'//z))
  call check(startile_reducer_set(reducer, '--fields'//z, 'rho'//z))
  call check(startile_reducer_set(reducer, '--spacing'//z, '1'//z))
  call check(startile_reducer_set_axis(reducer, 0, 1, [(2d0*i, i=0, 5)], count=6_c_int64_t))
  call check(startile_reducer_read_run(reducer, '.'//z))
  close (file, status='delete')
  call check(startile_reducer_start(reducer, startile_host, startile_no_mpi))
  call check(startile_reducer_submit(reducer, [c_loc(f(1, 1, 1, 2))], 4, n, strides, origin, c_null_ptr))
  call check(startile_reducer_wait(reducer))
  call expect('rho', 'integral', [-360])
  call startile_reducer_free(reducer)

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop startile_error_text()
  end subroutine

  subroutine expect(quantity, key, expected)
    character(*), intent(in) :: quantity, key
    integer, intent(in) :: expected(:)
    call check(startile_reducer_get(reducer, quantity//z, key//z, values, size(expected, kind=c_int64_t)))
    if (any(values(:size(expected)) /= expected)) error stop key
  end subroutine
end program
