project('sample', 'c', 'cpp')
test('program', executable('program', 'check.cpp', 'scale.c', cpp_pch: 'pch/common.hpp'))
